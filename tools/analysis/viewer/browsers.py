"""The browsers that are watching. Each has its own page, and keeps its own choices between visits."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import viser

PANEL_PX = 440
CHOICES = ("Joint", "Plot", "Speed")
PATIENCE_S = 20.0  # a slow browser is still loading its first frame
Page = TypeVar("Page")


class Browser:
    def __init__(self, client: viser.ClientHandle) -> None:
        self.client, self._chosen = client, dict[str, str | None]()
        with contextlib.suppress(RuntimeError, TimeoutError):  # it has left, or allows no storage
            for label in CHOICES:
                self._chosen[label] = client.local_storage.get_item(label, PATIENCE_S)

    def add_choice(self, label: str, options: Sequence[str], usual: str) -> viser.GuiDropdownHandle[str]:
        chosen = self._chosen.get(label)
        dropdown = self.client.gui.add_dropdown(label, options, initial_value=chosen if chosen in options else usual)

        @dropdown.on_update
        async def _(event: viser.GuiEvent[viser.GuiDropdownHandle[str]]) -> None:
            if event.client is not None:
                self._chosen[label] = dropdown.value
                self.client.local_storage.set_item(label, dropdown.value)

        return dropdown


class Browsers(Generic[Page]):
    """Call `pages` from the one thread that draws."""

    def __init__(self, server: viser.ViserServer) -> None:
        self._server, self._browsers, self._pages = server, dict[int, Browser](), dict[int, Page]()
        self._build: Callable[[Browser], Page] | None = None
        server.gui.configure_theme(show_logo=False, show_share_button=False, brand_color=(37, 99, 235))
        server.gui.main_panel.dock_right()
        server.gui.main_panel.set_width(PANEL_PX)
        server.on_client_connect(lambda client: self._browsers.update({client.client_id: Browser(client)}))

    def pages(self, build: Callable[[Browser], Page]) -> list[Page]:
        """With another `build` than the last, every page is made anew."""
        if build != self._build:
            self._build, self._pages = build, {}
        for number, browser in self._browsers.copy().items():
            if number not in self._server.get_clients():
                del self._browsers[number]
                self._pages.pop(number, None)
            elif number not in self._pages:
                browser.client.scene.reset()
                browser.client.gui.reset()
                self._pages[number] = build(browser)
        return list(self._pages.values())
