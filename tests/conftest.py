import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path_factory):
    """Neither the developer's variables nor their Hugging Face cache may decide a test."""
    for name in list(os.environ):
        if name.startswith(("SGLANG_", "SGL_", "HF_", "HUGGING")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("SPEC_VALIDATE_SGLANG", raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path_factory.getbasetemp() / "no-hub-cache"))
