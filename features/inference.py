"""Pretrained networks at work on clips: what tracking and extraction have in common. Imports torch only on demand."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from features.clips import Source
from features.errors import DeviceError, InputError, NetworkError, first_line
from features.people import People

if TYPE_CHECKING:
    import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

Job = tuple[Source, People | None]
"""A clip, and the tracker's people at its key frames if it has been tracked."""

_FRAMES_AHEAD = 16


class Networks:
    """The networks of one tracker or extractor, each made once, at its first use."""

    def __init__(self, device: "torch.device | str | None" = None) -> None:
        self._device, self._made = device, dict[Hashable, Any]()

    @cached_property
    def device(self) -> "torch.device":
        import torch

        from features.devices import best_device

        return torch.device(self._device or best_device())

    def get(self, make: Callable[..., Result], *arguments: Hashable) -> Result:
        if (make, arguments) not in self._made:
            self._made[make, arguments] = make(*arguments)
        return self._made[make, arguments]


class ClipProcessor(ABC, Generic[Item]):
    """Work on a clip in two halves that share no state, so that one machine can decode for another's GPU."""

    @abstractmethod
    def prepare(self, job: Job) -> Iterator[Item]:
        """Decodes the clip, and does the work that suits a CPU. The items can be pickled."""

    @abstractmethod
    def finish(self, job: Job, items: Iterable[Item]) -> People:
        """Runs the batched networks."""

    def process(
        self, jobs: Sequence[Job], on_progress: Callable[[], object] | None = None
    ) -> Iterator[tuple[int, People | InputError]]:
        """Each job's number and result. A bad clip is a result; a network that cannot be had or run is raised."""
        for number, job in enumerate(jobs):
            try:
                yield number, self.finish(job, _prefetched(self.prepare(job), on_progress))
            except NetworkError:
                raise
            except InputError as error:
                yield number, error


def _prefetched(items: Iterator[Item], on_item: Callable[[], object] | None) -> Iterator[Item]:
    """The next few items are made on another thread while these are used."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(list, islice(items, _FRAMES_AHEAD))
        while ready := coming.result():
            coming = thread.submit(list, islice(items, _FRAMES_AHEAD))
            for item in ready:
                if on_item:
                    on_item()
                yield item


def forward(network: Callable[[Sequence[Item]], Iterable[Result]], batch: Sequence[Item]) -> list[Result]:
    """A result for each item. A batch that does not fit in the device's memory goes through in halves."""
    import torch

    try:
        with torch.inference_mode():
            return list(network(batch)) if batch else []
    except RuntimeError as error:  # Torch's for every fault of a device. The input is pixels, so no clip is to blame.
        if len(batch) == 1 or not isinstance(error, torch.OutOfMemoryError):
            raise DeviceError(f"a pretrained network cannot run: {first_line(error)}") from error
    # Outside the handler, whose traceback holds on to the failed batch's memory.
    return forward(network, batch[: len(batch) // 2]) + forward(network, batch[len(batch) // 2 :])


@contextmanager
def loading(name: object, kind: str) -> Iterator[None]:
    """Each library has errors of its own for files that are not what it expects."""
    try:
        yield
    except NetworkError:
        raise
    except Exception as error:
        raise NetworkError(f"{name}: cannot be loaded as {kind}: {first_line(error)}") from error


def load_pretrained(model_class: Any, folder: Path, **options: Any) -> Any:
    """transformers fills in missing weights at random, with a warning at most. Here that is an error."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    network, report = model_class.from_pretrained(
        folder, output_loading_info=True, local_files_only=True, trust_remote_code=False, **options
    )
    if missing := report["missing_keys"]:
        raise NetworkError(f"{folder}: lacks weights of {type(network).__name__}, such as {min(missing)}")
    return network.eval()
