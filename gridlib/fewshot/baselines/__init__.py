"""The six methods that the 2-SCL paper compares itself with, one a file."""
