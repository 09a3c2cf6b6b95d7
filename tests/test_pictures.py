"""Trees as pictures, and the report."""

import itertools
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from support.random_rules import model_of, random_ruleset

import treerules as tr
from treerules.exporters.pictures.outline import outline_of

SVG = "{http://www.w3.org/2000/svg}"
ATTACK = "</script></td><img src=x onerror=document.title='run'>"


@pytest.fixture(scope="module")
def sixty(data):
    return tr.learn(
        data / "credit.csv", target="risk", algorithm="cart", prune="none", max_leaf_nodes=60
    )


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            offline=True
        )


def overlapping(boxes):
    return [
        (one, other)
        for one, other in itertools.combinations(boxes, 2)
        if all(
            one[a] < other[a] + other[b] and other[a] < one[a] + one[b]
            for a, b in (("x", "width"), ("y", "height"))
        )
    ]


def test_no_boxes_overlap_at_sixty_leaves(sixty):
    nodes = ElementTree.fromstring(sixty.to_svg()).iterfind(f".//{SVG}rect[@class='node']")
    boxes = [{key: float(node.get(key)) for key in ("x", "y", "width", "height")} for node in nodes]
    assert (len(boxes), overlapping(boxes)) == (119, [])


def test_any_text_stays_text_in_svg(data):
    model = tr.learn(data / "weather.csv", target="明天天气", algorithm="id3")
    assert {"温度", "晴"} <= set(ElementTree.fromstring(model._repr_svg_()).itertext())
    for seed in range(15):
        tags = {
            node.tag
            for node in ElementTree.fromstring(model_of(random_ruleset(seed)).to_svg()).iter()
        }
        assert {tag.removeprefix(SVG) for tag in tags} <= {
            "svg",
            "g",
            "rect",
            "circle",
            "text",
            "title",
            "path",
            "polyline",
        }


def test_a_loaded_file_is_drawn_with_its_counts(credit):
    svg = ElementTree.fromstring(tr.parse(credit.to_text()).to_svg())
    texts = list(svg.itertext())
    assert {
        "1,000 rows · 30.0% bad",
        "r1 · 28 rows · 75.0% bad",
        "75.0% bad (the rarer label)",
    } <= set(texts)
    assert 'predicts "bad" for 18.9% of rows, which hold 43.3% of the events, "bad"' in texts
    shades = [
        (float(group[-1].text.split()[-2].rstrip("%")), group.find(f"{SVG}rect").get("fill")[-2:])
        for group in svg.iterfind(f"{SVG}g")
    ]
    blues = [blue for _, blue in sorted(shades)]
    assert blues == sorted(blues, reverse=True) and len(set(blues)) > 5


def test_matplotlib_draws_the_tree_and_the_curve(credit):
    from matplotlib.figure import Figure

    tree, curve = Figure().subplots(2)
    assert "checking_status" in [text.get_text() for text in credit.plot(tree).texts]
    assert np.array_equal(
        credit.plot_pruning_path(curve).lines[0].get_xdata(),
        [step.leaves for step in credit.pruning_path],
    )
    assert credit.to_png().startswith(b"\x89PNG")


@pytest.mark.browser
def test_graphviz_reads_the_dot():
    for seed in range(8):
        model = model_of(random_ruleset(seed))
        drawn = subprocess.run(
            ["dot", "-Tplain"], input=model.to_dot(), capture_output=True, text=True, check=True
        ).stdout
        assert drawn.count("\nnode ") == len(outline_of(model.program).nodes)


@pytest.mark.browser
def test_no_text_overlaps_in_a_browser(page, sixty):
    page.set_content(sixty.to_svg())
    boxes = page.eval_on_selector_all(
        "text", "all => all.map(t => t.getBoundingClientRect().toJSON())"
    )
    assert overlapping([box | {"height": box["height"] - 3} for box in boxes]) == []


@pytest.mark.browser
def test_the_report_sorts_filters_and_prints_every_rule(page, data, credit, sixty):
    requests = []
    page.on("request", requests.append)
    page.set_content(sixty.report(data / "credit.csv", against=credit))
    assert sixty.fingerprint in page.inner_text("body")
    page.click("#rules th:has-text('Stored rows')")
    sizes = [int(text) for text in page.locator("#rules tbody td:nth-child(4)").all_inner_texts()]
    assert sizes == sorted(sum(rule.counts) for rule in sixty.ruleset.rules)
    page.fill("#filter", "purpose")
    with_purpose = sum(
        any(c.feature == "purpose" for c in rule.conditions) for rule in sixty.ruleset.rules
    )
    assert 0 < page.locator("#rules tbody tr:visible").count() == with_purpose < sixty.n_rules
    page.emulate_media(media="print")
    assert (page.locator("#rules tbody tr:visible").count(), requests) == (sixty.n_rules, [])


@pytest.mark.browser
def test_names_from_data_stay_text_in_the_report(page):
    table = {ATTACK: [ATTACK, "b"] * 9, ATTACK + "y": [ATTACK, "no"] * 9}
    model = tr.learn(table, target=ATTACK + "y")
    page.set_content(
        model.report(
            table, against=tr.parse(model.to_text().replace('then "no"', f'then "{ATTACK}"'))
        )
    )
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert ATTACK in page.inner_text("#rules")


def test_a_report_on_an_unsound_file_shows_its_findings(churn_text):
    html = tr.parse(
        churn_text.replace("otherwise loyal:", "rule loyal: if tenure > 24 then")
    ).report()
    assert "no rule fires when" in html
    assert "<svg" not in html
