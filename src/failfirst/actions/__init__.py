"""What a tool call does, whichever agent or tool made it: it runs, reads, edits or only looks."""
