"""A model as Python, JavaScript or Java."""
