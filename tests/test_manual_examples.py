"""Runs the examples, and follows each page's code in order, in a folder like a user's."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import leadwise
from leadwise.cli import app
from leadwise.jobs.launch import settings_of
from leadwise.jobs.settings import read_config
from leadwise.jobs.study import find_study
from tests.support.cluster import REPOSITORY
from tests.support.manual import EXAMPLES, PAGES, code_blocks, shell_commands
from tests.support.store_settings import SMALL_CORE, SMALL_RECOVERABILITY
from tests.support.stores import computed, query

COHORTS = ("synthetic", "mine", "ptbxl", "georgia", "cpsc2018", "chapman")


@pytest.fixture(scope="module")
def studied(shared_folder, small_advice):
    """A store with the tables of each study that the manual queries."""
    folder = shared_folder / "small-recoverability"
    return small_advice.extended(folder, "recoverability", SMALL_RECOVERABILITY)


@pytest.fixture(scope="module")
def examples(studied, tmp_path_factory):
    """A copy of that store in which every example has run, and the outcome of each."""
    store = shutil.copytree(studied.store, tmp_path_factory.mktemp("examples") / "store")
    outcomes = {
        example: leadwise.run(example, cohort=studied.cohort, store=store, settings=SMALL_CORE)
        for example in EXAMPLES
    }
    return SimpleNamespace(store=store, outcomes=outcomes)


@pytest.fixture(scope="module")
def data(studied, tmp_path_factory):
    """The synthetic cohort, under each name that the manual gives a cohort."""
    folder = tmp_path_factory.mktemp("data")
    for name in COHORTS:
        shutil.copytree(studied.cohort, folder / name)
    return folder


@pytest.fixture
def users_folder(examples, data, project, monkeypatch):
    monkeypatch.chdir(project)
    shutil.copytree(examples.store, "leadwise-store")
    shutil.copytree(REPOSITORY / "examples", "examples")
    for name in ("data", "demo"):
        Path(name).symlink_to(data)
    Path("recordings").mkdir()
    for header in sorted(data.glob("mine/**/*.hea"))[:3]:
        shutil.copy(header, "recordings")
        shutil.copy(header.with_suffix(".dat"), "recordings")
    shutil.copy(header, "ecg.hea")
    shutil.copy(header.with_suffix(".dat"), ".")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_runs_and_reuses_our_beats_and_models(examples, example):
    ran = set(computed(examples.outcomes[example]))

    assert ran
    assert not ran & {"extract_beat", "train_stage", "fit_shard"}


def test_an_examples_table_stands_beside_ours(examples):
    leads = "SELECT count(DISTINCT lead), min(rmse_mv) > 0 FROM lead_errors"

    assert query(examples.store, leads) == [(12, True)]
    assert query(examples.store, "SELECT count(*) > 0 FROM lead_sets") == [(True,)]


def follow_sh(script, _):
    for words in shell_commands(script):
        if "leadwise" not in words:
            continue
        name, *arguments = words[words.index("leadwise") + 1 :]
        # A download needs the network, and a job a cluster. The wheel's test writes the report.
        if name in ("fetch", "report") or words[0] != "leadwise":
            get_command(app).commands[name].make_context(name, arguments)
        elif name == "sql":
            assert len(invoke(name, *arguments, "--format=csv").splitlines()) > 1, arguments
        else:
            invoke(name, *arguments, *(["--dry-run"] if name == "run" else []))


def invoke(*arguments):
    finished = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert finished.exit_code == 0, finished.output
    return finished.stdout


def follow_sql(text, _):
    assert query(Path("leadwise-store"), text), text


def follow_toml(text, _):
    Path("settings.toml").write_text(text, "utf-8")
    settings_of(find_study("all"), read_config(Path("settings.toml")))


FOLLOWERS = {"sh": follow_sh, "sql": follow_sql, "toml": follow_toml, "python": exec}
WITH_CODE = [page for page in PAGES if FOLLOWERS.keys() & dict(code_blocks(page))]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_a_page_can_be_followed_as_it_is_written(users_folder, page):
    names = {"__name__": "__main__"}

    for language, text in code_blocks(page):
        if language in FOLLOWERS:
            FOLLOWERS[language](text, names)
