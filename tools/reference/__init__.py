"""Real SGLang on a CPU with a pretended GPU: the source of every expected verdict.

`install` and `client` run in the project's Python. The other modules run in the reference's own
virtual environment, next to torch and SGLang.
"""
