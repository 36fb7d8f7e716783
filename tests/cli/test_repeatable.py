"""One request gives one MP4. Not sanitized, since the test needs glibc's own allocator."""

from pathlib import Path

from support.program import DEMO_MODEL, QUICK, flags


def test_the_video_does_not_depend_on_what_fresh_memory_holds(reelfarm):
    words = ("--model", DEMO_MODEL, '--prompt=a "red" 狐', f"--seed={2**64 - 1}", *flags(QUICK))
    for filling in ("1", "255"):
        reelfarm.env["MALLOC_PERTURB_"] = filling
        reelfarm.run("render", *words, "-o", f"{filling}.mp4")
    assert Path("1.mp4").read_bytes() == Path("255.mp4").read_bytes()
