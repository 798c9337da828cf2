import shutil

import pytest
from playwright.sync_api import sync_playwright

WITHOUT_A_GPU = ["--disable-gpu", "--disable-software-rasterizer"]  # emulating one doubles the cost of a page


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium isn't installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=WITHOUT_A_GPU)
