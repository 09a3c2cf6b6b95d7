"""A tree as a picture, as indented text and as a nested dict."""
