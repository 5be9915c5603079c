"""Reports as text, HTML and JSON. Whatever the user wrote stays text in each."""
