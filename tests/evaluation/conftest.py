from tests.console.conftest import cli  # noqa: F401
