import re

from matplotlib import pyplot

from tests.cox.fits import fit, lung_fit, simulated


def page_of(res, tmp_path):
    res.report(tmp_path / "report.html")
    assert not pyplot.get_fignums()
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    data = simulated(0).assign(arm=["<b>a", "<script>b</script>"] * 30)
    res = fit("Surv(time, status) ~ I(x0 < 0) + arm", data, lam="cv")
    page = page_of(res, tmp_path)
    assert res.summary().as_html() in page
    assert "&lt;script&gt;" in page and "<script" not in page and "Not available" not in page
    assert re.findall(r'(?:src|href)="(.{14})', page) == ["data:image/png"] * 6


def test_a_part_that_cannot_be_given_says_why(tmp_path):
    page = page_of(lung_fit(5), tmp_path)
    assert "Not available. The model has no coefficient" in page
    assert "Deviance residuals" in page
