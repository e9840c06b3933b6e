from harness import SOURCE, run


def test_lint():
    run([SOURCE / "scripts" / "lint"], timeout=1800)
