import pytest
from typer.testing import CliRunner

from leadwise.cli import app
from leadwise.tasks.leads.sets import LIMB, THREE_SPANNING
from tests.support.completer import small_pack
from tests.support.model_files import write_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A completer that has learnt something of these hearts. Amplitudes are the shipped model's."""
    packed = small_pack(THREE_SPANNING, LIMB)
    return write_model(tmp_path_factory.mktemp("model") / "models", "pack_completer", packed)


@pytest.fixture
def complete(model, tmp_path):
    """Run the command, by default into `out`, and return what it prints."""

    def run(path, *options, out=tmp_path / "out"):
        arguments = ["complete", path, "--out", out, "--model", model, *options]
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    return run
