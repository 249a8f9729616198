import asyncio

import pytest

from crewline.pyenv import _cache
from crewline.sdk import SkillError


async def fill(folder):
    (folder / "file").write_bytes(bytes(1000))


async def use(key):
    async with _cache.environment(key, fill) as folder:
        return folder


@pytest.mark.parametrize(("limit", "value"), [("MAX_ENVIRONMENTS", 2), ("MAX_ENVIRONMENT_BYTES", 2500)])
async def test_the_least_recently_used_goes_unless_it_is_in_use(monkeypatch, limit, value):
    monkeypatch.setattr(_cache, limit, value)
    async with _cache.environment("busy", fill) as busy:
        again, old = await use("again"), await use("old")
        await use("again")
        new = await use("new")
        assert [folder.exists() for folder in (busy, again, old.parent, new)] == [True, True, False, True]


async def test_downloads_are_cleared_when_over_the_limit_and_idle(monkeypatch):
    monkeypatch.setattr(_cache, "MAX_PACKAGE_BYTES", 999)
    async with _cache.packages() as folder:
        await fill(folder)
        _cache.trim()
        assert (folder / "file").exists()
    _cache.trim()
    assert not (folder / "file").exists()


async def test_a_cancelled_build_is_never_used():
    started = asyncio.Event()

    async def stall(folder):
        (folder / "half").touch()
        started.set()
        await asyncio.Event().wait()

    builder = asyncio.create_task(_cache.environment("key", stall).__aenter__())
    await started.wait()
    waiter = asyncio.create_task(use("key"))
    builder.cancel()
    assert [path.name for path in (await waiter).iterdir()] == ["file"]


async def test_an_unusable_cache_folder_is_named(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(SkillError, match=r"cache folder .* cannot be used"):
        await use("key")
