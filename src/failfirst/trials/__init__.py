"""One draw of one test in one arm."""
