"""The dashboard in Chromium, against a real server."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.lifecycle import add_model
from tests.servers import Service, find_program
from transrec.core.catalogue import ItemChange
from transrec.core.events import Event
from transrec.core.jobs import JobRequest
from transrec.core.settings import Settings
from transrec.store.store import Store
from transrec_trainer.job import train_now

KEY = "dashboard-key"
MARKUP = '<img src=x onerror="document.title=1">/50%?#'
PAGES = ["overview", "explore", "explore?user=u1", "explore?item=i1", "memory", "models", "experiments"]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_program("chromium"))


@pytest.fixture(scope="module")
def shop_store(tmp_path_factory, shop):
    with Store.open(Settings(home=tmp_path_factory.mktemp("dashboard"), admin_key=KEY)) as store:
        store.events.add(shop.events)
        store.items.put([ItemChange(item_id=row.pop("item_id"), attributes=row) for row in shop.items.to_pylist()])
        store.items.put([ItemChange(item_id=MARKUP, attributes={"title": f"Title {MARKUP}", MARKUP: MARKUP})])
        store.events.add([Event(user_id=MARKUP, item_id=MARKUP, type=MARKUP)])
        train_now(store, JobRequest(algorithm="transrec", settings={"epochs": 2}))
        yield store


@pytest.fixture(scope="module")
def service(shop_store):
    with Service(shop_store.settings) as service:
        yield service


@pytest.fixture
def page(browser):
    """Fails a test in which a script broke, the content policy was breached, or another host was called."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def visit(page, service):
    page.goto(f"{service.url}/#key={KEY}")
    expect(page.get_by_role("heading", name="Events over time")).to_be_visible()
    assert KEY not in page.url

    def go(route):
        page.goto(f"{service.url}/#/{route}")
        expect(page.locator("main[aria-busy=false] h1")).to_have_text(route.partition("?")[0].capitalize())

    return go


def card(page, title):
    return page.locator("section").filter(has=page.get_by_role("heading", name=title, level=2))


def test_it_asks_for_the_key_and_an_empty_store_says_what_to_do(page, serve, settings):
    page.goto(serve(settings).url)
    for key, shown in [
        ("wrong", "That is not the admin key."),
        (settings.admin_key.get_secret_value(), "Import a log"),
    ]:
        page.get_by_label("Admin key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()
    for name, shown in [
        ("Explore", "nothing to explore"),
        ("Memory", "No model is live"),
        ("Models", "no models yet"),
        ("Experiments", "no experiments"),
    ]:
        page.get_by_role("link", name=name).first.click()
        expect(page.get_by_text(shown)).to_be_visible()


def test_only_made_up_data_is_labelled_synthetic(page, visit, shop_store, cleanup):
    expect(page.get_by_text("This shop is synthetic")).to_be_hidden()
    shop_store.settings.synthetic_mark.touch()
    cleanup.callback(shop_store.settings.synthetic_mark.unlink)
    visit("models")
    expect(page.get_by_text("This shop is synthetic")).to_be_visible()


def test_exploring_by_keyboard_stores_nothing(page, visit, service, shop_store):
    events = shop_store.events.count()
    visit("explore")
    page.get_by_label("Find a user or an item").press_sequentially("u1")
    expect(page.get_by_role("search").get_by_role("link").first).to_be_visible()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    listed = card(page, "Recommended").locator("strong")
    answer = service.http.get("/users/u1/recommendations?include_attributes=true").json()
    titles = [item["attributes"]["title"] for item in answer["items"]]
    expect(listed).to_have_text(titles)

    card(page, "Recommended").get_by_role("button").nth(2).press("Enter")
    why = card(page, f"Why {titles[1]}?")
    expect(why).to_contain_text("A score of ")
    shown = re.search(r"A score of (−?[\d.]+)", why.inner_text())[1].replace("−", "-")
    assert float(shown) == pytest.approx(answer["items"][1]["score"], abs=0.006)
    expect(why.get_by_role("list", name="Attention on each memory slot")).to_be_visible()

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(card(page, "History of user u1").locator("strong").first).to_have_text(titles[1])
    assert titles[1] not in listed.all_inner_texts()
    expect(page.locator(":focus")).to_have_attribute("aria-label", re.compile("Add to the session"))
    assert shop_store.events.count() == events

    for expression, place, shown in [
        ('catgory == "Toys"', page.locator("main > .problem"), "category"),
        ('category == "Toys"', card(page, "Recommended").locator("small"), ["Toys"] * 10),
    ]:
        page.get_by_label("Filter on item attributes").fill(expression)
        page.keyboard.press("Enter")
        expect(place).to_contain_text(shown)


def test_the_example_filter_works_on_this_catalogue(page, visit):
    visit("explore?user=u1")
    box = page.get_by_label("Filter on item attributes")
    box.fill(box.get_attribute("placeholder").removeprefix("such as: "))
    box.press("Enter")
    expect(page).to_have_url(re.compile("filter=category"))
    expect(card(page, "Recommended").locator("strong").first).to_be_visible()


def test_markup_in_ids_and_attributes_stays_text(page, visit):
    visit("explore")
    page.get_by_label("Find a user or an item").fill(MARKUP)
    page.get_by_role("search").get_by_role("link", name=MARKUP, exact=True).click()
    card(page, f"History of user {MARKUP}").get_by_role("link", name=f"Title {MARKUP}").click()
    expect(card(page, f"Title {MARKUP}").locator("dt")).to_have_text([MARKUP, "title"])
    assert page.locator("main img").count() == 0 and page.title() == "Explore · transrec"


def test_every_page_fits_a_phone(page, visit):
    page.set_viewport_size({"width": 360, "height": 740})
    for route in PAGES:
        visit(route)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, route
    visit("memory")
    expect(card(page, "Slot 1").get_by_role("link").first).to_be_visible()
    expect(card(page, "Attention by time").get_by_role("row")).to_have_count(11)


def test_training_promoting_rolling_back_and_an_experiment(page, visit, shop_store):
    def confirm(name):
        page.get_by_role("button", name=name).click()
        page.get_by_role("dialog").get_by_role("button", name=name).click()

    other = add_model(shop_store, "rejected")
    visit("models")
    expect(card(page, "Training curve").get_by_role("img").first).to_be_visible()
    expect(card(page, "Model 1")).to_contain_text("No working model was live")
    confirm(f"Promote model {other}")
    expect(page.get_by_role("row", name="2 · popular")).to_contain_text("live")
    confirm("Roll back")
    expect(page.get_by_role("row", name="2 · popular")).to_contain_text("rolled back")

    page.get_by_role("button", name="Train a model").click()
    page.get_by_label("Algorithm").select_option("slim")
    page.get_by_role("textbox", name="Settings").fill("l1=0.5")
    page.keyboard.press("Enter")
    expect(card(page, "Training jobs")).to_contain_text("queued")
    job = shop_store.jobs.claim()
    assert job.request.settings == {"l1": "0.5"}
    shop_store.jobs.beat(job, stage="fitting", progress=0.4)
    expect(card(page, "Training jobs")).to_contain_text("Fitting · 40%")

    visit("experiments")
    page.get_by_role("button", name="Start an experiment").click()
    page.get_by_label("Name").fill("trial")
    page.get_by_label("Arm B").select_option(label="Model 2")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(card(page, "trial")).to_contain_text("Too early to say")
    confirm("Stop")
    expect(card(page, "trial")).to_contain_text("stopped")
