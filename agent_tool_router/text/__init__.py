"""Split text into the words, terms, clauses and passages that are scored."""
