"""A person's way through the real page, in headless Chromium."""

import os
import shutil

import pytest

from tests.support.data import needs_data
from tests.support.label_studio import PASSWORD, Connector, mirrored_answers, needs_label_studio, suggested, wait_for
from tests.support.labelling_team import Corpus

CHROMIUM = shutil.which("chromium")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

pytestmark = [
    pytest.mark.label_studio,
    needs_label_studio,
    needs_data,
    pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH"),
    pytest.mark.timeout(900),
]


def test_label_all_tasks_serves_prelabelled_suggestions(studio, people, client, address, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    corpus, person = Corpus.load("trec6", 300), people[0]
    project, rows = corpus.create_project(studio, annotated=200, title="Question types")

    def keep_to_this_server(route):
        # Asking for tips makes Label Studio itself call out.
        local = route.request.url.startswith(f"{studio.url}/") and "heidi-tips" not in route.request.url
        return route.continue_() if local else route.abort()

    with Connector(studio, project, address), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 1100, "height": 360})
        page.set_default_timeout(120_000)
        page.route("**/*", keep_to_this_server)
        page.goto(f"{studio.url}/user/login/?next=/projects/{project}/data")
        page.fill("#email", person.email)
        page.fill("#password", PASSWORD)
        page.get_by_role("button", name="Log in").click()

        button, given = page.get_by_text("Label All Tasks"), {}
        for _ in range(4):
            with page.expect_response(lambda response: "id=next_task" in response.url) as served:
                button.click()
            task = served.value.json()
            assert suggested(task)
            expect(page.get_by_text(task["data"]["text"]).last).to_be_visible(timeout=120_000)
            (prelabel,) = task["predictions"][0]["result"][0]["value"]["choices"]
            expect(page.locator(f"input[name='{prelabel}']")).to_be_checked(timeout=120_000)
            if not given:
                page.screenshot(path=os.environ.get("BISECTOR_TEST_SCREENSHOT", tmp_path / "page.png"))
            label = corpus.labels[rows[task["id"]]]
            page.locator(f"input[name='{label}']").check()
            given[task["id"], person.email] = [label]
            button = page.get_by_role("button", name="submit").first
        with page.expect_response(lambda response: "id=next_task" in response.url):
            button.click()
        browser.close()

        mirror = client.project(f"label-studio-{project}")
        assert len(given) == 4
        wait_for(lambda: all(mirrored_answers(mirror).get(key) == label for key, label in given.items()))
