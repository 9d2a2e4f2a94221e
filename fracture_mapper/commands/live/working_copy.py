"""One thread's own copy of the open result and of its image, read when first needed."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rasterio.windows import Window

from fracture_mapper.commands.cached_probability import CachedProbability, find_model
from fracture_mapper.commands.follower import Follower
from fracture_mapper.commands.live.draft import Draft, Saved, Unsaved
from fracture_mapper.core.job import Job


@dataclass(frozen=True, eq=False)
class Opened:
    result: Path
    image: Path | None  # in place of the one that the result names


class WorkingCopy:
    def __init__(self, waits: bool) -> None:
        """It either `waits` for the network, or does without it and notes what it lacked."""
        self._waits, self._files = waits, ExitStack()
        self._saved: Saved | None = None
        self._draft: Draft | None = None
        self._follower: Follower | None = None
        self._follows: Hashable = None
        self._read_for: Opened | None = None
        self.memory: dict[Hashable, Any] = {}  # of slow answers that no edit changes

    def begin(
        self, opened: Opened, unsaved: Unsaved, job: Job, ask_to_finish: Callable[[], None]
    ) -> None:
        """Take up a request."""
        self.opened, self._unsaved, self.job = opened, unsaved, job
        self.ask_to_finish = ask_to_finish
        if self._follower:
            self._follower.lacked = set()

    @property
    def lacked(self) -> set[Window]:
        return self._follower.lacked if self._follower else set()

    @property
    def saved(self) -> Saved:
        if not self._saved or self._read_for is not self.opened:
            self._saved = Saved.of(self.job, self.opened.result, self.opened.image)
            self._read_for, self.memory = self.opened, {}
        return self._saved

    @property
    def draft(self) -> Draft:
        saved, draft = self.saved, self._draft
        if not (draft and draft.saved is saved and draft.unsaved is self._unsaved):
            self._draft = draft = Draft(saved, self._unsaved)
        return draft

    @property
    def follower(self) -> Follower | None:
        """None if there is no image. It outlasts a save, which changes nothing that it reads."""
        image, site = self.saved.image, self.saved.site
        settings = site.settings
        follows = image, settings.image_fingerprint, settings.model_sha256, site.traces.crs
        if follows != self._follows:
            self.close()
            if image:
                probability = CachedProbability(
                    self._files,
                    image,
                    find_model(settings.model, settings.model_sha256, self.opened.result.parent),
                    settings.working_pixel,
                    cover=settings.mapping.get("cover") != "none",
                    mapped_with=settings.model_sha256,
                )
                self._follower = Follower(image, probability, site.traces.crs, self._waits)
            self._follows = follows
        if self._follower:
            self._follower.probability.progress = self.job
        return self._follower

    def close(self) -> None:
        self._files.close()
        self._follower, self._follows = None, None
