"""SGLang's checks and resolution, one module a topic. pipeline.py puts them in order."""
