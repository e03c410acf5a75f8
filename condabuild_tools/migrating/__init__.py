"""`recipes migrate`: moves a workspace to new pins, and rebuilds what they affect."""
