"""Airflow's UI, as a person uses it."""

import re

SECTIONS = {"evaluate": "Evaluation"}


def log_in(page, airflow):
    page.goto(airflow.url)
    page.fill("input[name=username]", airflow.user)
    page.fill("input[name=password]", airflow.password)
    page.click("button[type=submit]")
    page.get_by_role("link", name="Dags").first.wait_for()
    page.goto("about:blank")


def submit_form(page, airflow, dag_id, typed):
    """Gives the address of the new run's page."""
    page.goto(f"{airflow.url}/dags/{dag_id}")
    page.get_by_role("button", name=re.compile("^Trigger")).first.click()
    page.locator("input[name^=element_]").first.wait_for(state="attached")
    for key, text in typed.items():
        field = page.locator(f"input[name='element_{key}']")
        if not field.is_visible() and (section := SECTIONS.get(key.partition(".")[0])):
            page.get_by_role("button", name=section).click()
        field.clear()
        field.press_sequentially(text)
        page.keyboard.press("Tab")
    page.get_by_role("dialog").get_by_role("button", name="Trigger", exact=True).click()
    page.wait_for_url("**/runs/**")
    # Rather than have the UI poll for minutes, on cores that the run needs.
    address = page.url
    page.goto("about:blank")
    return address


def open_tab(page, name):
    page.locator(f"a[href$='/plugin/{name.lower()}']").click()
    return page.frame_locator(f"iframe[title={name}]")
