import multiprocessing
import signal

import pytest


@pytest.fixture
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not multiprocessing.active_children()


@pytest.fixture
def foreground():
    """A shell starts a background job with SIGINT ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture
def seeded_torch():
    import torch

    threads = torch.get_num_threads()
    torch.manual_seed(1)
    # OpenMP's threads wait long for each other on a busy machine.
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
