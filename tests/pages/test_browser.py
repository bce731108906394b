"""The pages in real Chromium."""

import re
import threading

import pytest
from playwright.sync_api import expect

from promptward.registry import Registry
from tests.evals.judge import judging
from tests.fake_model import completion, follows_instructions
from tests.monitoring.traffic import calls, report
from tests.pages import showcase

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

MARKUP = "</textarea></pre>\"'><img src=x onerror=alert(1)><script>alert(2)</script><b id=planted>"


@pytest.fixture
def browse(server, chromium):
    """Signs a new browser in. Nothing may break in it, or be asked of any other address."""
    faults = []

    def sign_in(role, **options):
        page = chromium.new_context(base_url=server.url, **options).new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.accept()))
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.goto("/")
        page.get_by_label("Token").fill(server.token_for(role))
        page.keyboard.press("Enter")
        page.wait_for_url("/")
        return page

    yield sign_in
    assert not faults


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).click()


def sees(page, text):
    expect(page.locator("main")).to_contain_text(text)


def test_edit_refused_fixed_promoted_rolled_back(served, model, browse):
    served.approve()
    served.release("c9")
    page = browse("editor")
    press(page, "support")
    press(page, "Edit")
    page.get_by_label("Message 1", exact=True).fill("fail c1 c2 c3\nPlease.")
    page.get_by_label("Preview with").select_option("c2")
    expect(page.locator("#rendered .message").last).to_contain_text("c2")
    expect(page.locator("#rendered ins")).to_contain_text("c1 c2 c3")
    press(page, "Try beside v1")
    expect(page.locator("#tried .output")).to_have_text(["right", "wrong"])
    page.get_by_label("What changed").fill("Shorter")
    page.keyboard.press("Enter")
    sees(page, "prompts pull support v2")

    go_on = threading.Event()
    model.answer = lambda call: (call.case != "c9" or go_on.wait(60)) and follows_instructions(call)
    press(page, "Promote v2")
    sees(page, re.compile(r"[1-9]\d* of 60"))
    go_on.set()
    sees(page, "Refused support v2")
    page.get_by_role("link", name="Regressed 3").click()
    expect(page.locator(".matrix tbody tr")).to_have_count(3)
    page.keyboard.press("j"), page.keyboard.press("Enter")
    expect(page.locator("dialog .sides .output").nth(1)).to_have_text("wrong")
    page.keyboard.press("j")
    expect(page.locator("dialog h2")).to_have_text("c2")
    page.keyboard.press("Escape")
    assert served.live() == 1

    press(page, "Edit v2")
    page.get_by_label("Message 1", exact=True).fill("fail none\nPlease.")
    press(page, "Try 10 cases")
    expect(page.locator("#tried")).to_contain_text("1 fixed")
    press(page, "Save as a new version")
    press(page, "Promote v3")
    sees(page, "Promoted support v3 to production")
    assert served.json("get", "support")["messages"][0]["content"] == "fail none\nPlease."

    press(page, "Overview")
    press(page, "Roll back…")
    assert served.live() == 3
    page.get_by_label("Why").fill("Complaints")
    press(page, "Roll back to v1")
    expect(page.locator(".timeline li").first).to_contain_text(
        re.compile("rolled back.*Complaints.*an-editor", re.DOTALL)
    )
    assert served.live() == 1


def test_a_role_that_may_not_act(served, model, browse):
    served.approve()
    served.release("c7 c8 c9")
    served.run("promote", "support", served.push("c0"), code=1)
    served.run("suite", "push", served.suite(cases=["c1"]))
    page = browse("editor")
    page.goto("/runs/2")
    sees(page, "Only a reviewer can accept this")
    page.goto("/suite/support")
    expect(approve := page.get_by_role("button", name="Approve v2")).to_be_disabled()
    approve.evaluate("button => button.disabled = false")
    approve.click()
    sees(page, "It takes the reviewer role to approve suite, and yours is editor.")
    assert served.json("suite", "show", "support")["version"] == 1

    (page := browse("reviewer")).goto("/runs/2")
    page.get_by_label("Reason").fill("c0 is retired")
    press(page, "Accept and promote")
    sees(page, "Accepted: case:c0")


def test_markup_stays_text(served, model, browse):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": MARKUP}}
    model.answer = lambda asked: (
        judging.verdict(True, reason=MARKUP)
        if judging.is_judge(asked)
        else completion(None, "tool_calls", tool_calls=[call])
        if asked.case == "tool"
        else MARKUP + "\ud83d"
    )
    assertions = [{"type": "contains", "value": MARKUP}, {"type": "llm-rubric", "value": MARKUP}]
    tests = [{"id": MARKUP, "tags": [MARKUP], "vars": {"q": MARKUP}}, {"id": "tool", "vars": {"q": "tool"}}]
    judging.approve(served, *assertions, tests=tests, gate={"threshold": 0.1})
    served.push()
    served.run("push", served.prompt(MARKUP), "-m", MARKUP)
    served.run("promote", "support", "v2", "--reason", MARKUP)
    report(calls(2, 1, 0, id=MARKUP, inputs={"q": MARKUP + " x" * 50, MARKUP: 1}, output=MARKUP, tags=[MARKUP[:60]]))
    page = browse("reviewer", bypass_csp=True)

    def is_text():
        sees(page, MARKUP[:36])
        assert page.locator("main :is(img, script, #planted)").count() == 0

    for path in ("prompts", "version", "diff", "suite", "judge", "edit"):
        page.goto(f"/{path}/support")
        is_text()
    expect(page.get_by_label("Message 1", exact=True)).to_have_value(f"fail {MARKUP}")
    press(page, "Try beside v2")
    expect(page.locator("#tried .output")).to_contain_text(MARKUP)
    is_text()
    page.goto("/monitor/support")
    is_text()
    page.locator(".calls a").click()
    is_text()
    page.goto("/runs/1")
    for row in page.locator("[data-row]").all():
        row.click()
        expect(page.locator("dialog .sides .sample").last).to_contain_text(MARKUP[:16])
        is_text()
        page.keyboard.press("Escape")


def test_labelling_by_keyboard(sqlite, model, browse):
    judging.serve(model)
    judging.approve(sqlite, cases=["c0", "c1", "c2"])
    sqlite.run("eval", "support", sqlite.push())
    (page := browse("reviewer")).goto("/judge/support")
    for key, then in zip("pbffs", ("2 of 3", "1 of 3", "2 of 3", "3 of 3", "the last of these"), strict=True):
        page.keyboard.press(key)
        expect(page.locator("[data-deck] form:visible")).to_contain_text(then)
    page.keyboard.press("d")
    expect(page.locator(".labelling")).to_have_count(2)
    with Registry() as registry:
        assert [each.passed for each in registry.read_output_labels("support")] == [False, False]


def test_every_page_fits_a_phone_in_the_dark_and_names_its_controls(server, model, browse):
    model.answer = showcase.Model()
    showcase.build(server.database)
    page = browse("reviewer", viewport={"width": 360, "height": 740}, color_scheme="dark")
    unnamed = "all => all.filter(each => !each.labels?.length && !each.ariaLabel).map(each => each.outerHTML)"
    for path in showcase.PAGES:
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert page.locator("input:not([type=hidden]), select, textarea").evaluate_all(unnamed) == [], path
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 18, 23)")
    press(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_a_double_click_acts_once(served, model, browse):
    served.approve()
    served.release("c9")
    (page := browse("editor")).goto("/runs/1")
    page.locator("[data-row]").first.dblclick(position={"x": 2, "y": 2})
    expect(page.locator("dialog h2")).to_be_visible()
    page.goto("/edit/support")
    page.get_by_label("Message 1", exact=True).fill("fail none")
    page.get_by_role("button", name="Try 10 cases").dblclick()
    expect(page.locator("#tried")).to_contain_text("1 fixed")
    assert len(served.json("runs")) == 2
    page.get_by_role("button", name="Save as a new version").dblclick(delay=30)
    sees(page, "Saved as a new version")


def test_saving_while_the_server_is_down_keeps_the_edit(sqlite, browse):
    sqlite.push()
    (page := browse("editor")).goto("/edit/support")
    page.get_by_label("Message 1", exact=True).fill("An hour's work")
    press(page, "Add a message")
    page.get_by_label("Message 3", exact=True).fill("More")
    page.context.set_offline(True)
    press(page, "Save as a new version")
    expect(page.locator("#unsent")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    press(page, "Save as a new version")
    sees(page, "Saved as a new version")
    assert [each["content"] for each in sqlite.json("get", "support", "v2")["messages"]][::2] == [
        "An hour's work",
        "More",
    ]
