from scripts import reference


def test_the_reference_page_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run `make reference`"
