"""Trials in which a window of a real chat is replayed, and the model's next replies are graded."""
