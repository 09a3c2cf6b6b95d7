"""The one engine that grows every kind of tree."""
