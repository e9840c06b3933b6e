import pytest

pytest.register_assert_rewrite("harness")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the long suites")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
