"""A catalog made searchable, by meaning and by words."""
