"""A spreadsheet goes through a real farm."""

import hashlib
import json
import re

import pytest
from support.inputs import picture
from support.program import QUICK, flags, wait_for

SUBMIT = ("submit", "--model=demo", *flags(QUICK))
BIG_SEED = str(2**64 - 1)


def stored_images(farm):
    place = farm.locate(f"{farm.store}/images/")
    listing = farm.s3.list_objects_v2(Bucket=place["Bucket"], Prefix=place["Key"])
    return [entry["Key"].rsplit("/", 1)[1] for entry in listing.get("Contents", [])]


def admitted_until_now(farm):
    """The topic keeps its order, so all that was sent before this marker has been heard."""
    farm.request("marker")
    farm.status("marker")
    return set(farm.redis.hkeys(farm.key("jobs"))) - {"marker"}


def test_a_sheet_that_is_saved_anew_renders_once(farm):
    farm.scheduler()
    farm.worker("one")
    path = farm.folder / "night.csv"
    path.write_text(f"Prompt,CFG,Seed\na red circle,1.5,{BIG_SEED}\na café,,\na café,,\n")
    first = farm.program.run(*SUBMIT, path, "--wait", "--json").stdout
    ids = [json.loads(line)["id"] for line in first.splitlines()]
    seeds = {farm.outcome(job_id)["settings"]["seed"] for job_id in ids}
    assert len(seeds) == 3 and BIG_SEED in seeds

    text = f"Night\r\nSEED\tPROMPT\tCFG\r\n\ta café\r\n{BIG_SEED}\ta red circle\t1,5\r\n\ta café"
    path.write_bytes(text.encode("utf-16"))
    assert sorted(farm.program.run(*SUBMIT, path).stdout.split()) == sorted(ids)
    assert admitted_until_now(farm) == set(ids)
    for job_id in ids:
        job = farm.status(job_id)
        assert (job["state"], job["generation"], job["stages"][0]["attempt"]) == ("done", 1, 1)

    report = farm.program.run(*SUBMIT, path, "--dry-run").stdout
    assert "3, of which 3 were submitted before" in report
    assert "and finished jobs" in report


def test_images_are_uploaded_only_with_a_good_batch(farm, pair):
    farm.program.run("model", "push", "pair", pair)
    farm.scheduler()
    folder = farm.folder / "shoot"
    (folder / "stills").mkdir(parents=True)
    photos = [folder / "stills" / "a fox.png", folder / "cat.jpg"]
    for seed, photo in enumerate(photos):
        picture(seed).save(photo)
    digests = [hashlib.sha256(photo.read_bytes()).hexdigest() for photo in photos]
    good = "id;prompt;image\na;fox;stills\\a fox.png\nb;cat;cat.jpg\nc;cat again;cat.jpg\n"
    path = folder / "night.csv"
    submit = ("submit", path, "--model=pair")

    for row, cause in [("d;x;dog.png", "image: there is no file"), ("d;x;", "image")]:
        path.write_text(good + row)
        errors = farm.program.run(*submit, code=2).stderr
        assert cause in errors.partition("night.csv:5: ")[2]
    path.write_text(good)
    assert farm.program.json(*submit, "--dry-run")["new"] == 3
    assert (admitted_until_now(farm), stored_images(farm)) == (set(), [])

    assert farm.program.run(*submit).stdout.split() == ["a", "b", "c"]
    assert sorted(stored_images(farm)) == sorted(digests)
    assert farm.status("a")["settings"]["image_sha256"] == digests[0]
    assert farm.download(f"{farm.store}/images/{digests[1]}") == photos[1].read_bytes()


def test_an_image_that_the_leader_would_refuse_holds_back_its_batch(farm, pair):
    farm.program.run("model", "push", "pair", pair)
    photo, path = farm.folder / "fox.png", farm.folder / "night.csv"
    picture().save(photo)
    urls = [f"{farm.store}{place}/fox.png" for place in ("", "-a", "-b", "-c", "-d")]
    for url in urls:
        farm.s3.put_object(**farm.locate(url), Body=photo.read_bytes())
    path.write_text("prompt,image\n" + "".join(f"fox,{url}\n" for url in urls))
    submit = ("submit", path, "--model=pair")

    def refused_lines():
        errors = farm.program.run(*submit, code=2).stderr
        return re.findall(r"night.csv:(\d): .*under no --image-prefix", errors)

    leader = farm.scheduler()
    assert refused_lines() == ["3", "4", "5", "6"]
    leader.stop()
    flag = f"--image-prefix={farm.store}"
    leader = farm.scheduler(f"{flag}-a,{farm.store}-b", f"{flag}-c")
    assert refused_lines() == ["6"]
    assert admitted_until_now(farm) == set()

    leader.stop()
    farm.redis.set(farm.key("leader"), 1)  # as by a leader of a release that allows every URL
    assert farm.program.json(*submit, "--dry-run")["new"] == 5


def test_a_dry_run_counts_cards_and_the_queue(farm):
    def dry_run(*args):
        return farm.program.json(*SUBMIT, "--prompt=x", "--dry-run", *args)

    assert dry_run().keys() == {"new", "gpus", "requests"}

    farm.scheduler("--pool-profile=idle=coop:80:400")
    wait_for(lambda: "gpu_hours" in dry_run(), "the declared card")
    assert "eta_seconds" not in dry_run()

    farm.worker("one")
    farm.worker("two")
    wait_for(lambda: dry_run()["gpus"] == 2, "both workers")
    many = dry_run("--seeds=1..1000")
    assert many["gpu_hours"] == pytest.approx(10 * dry_run("--seeds=1..100")["gpu_hours"], rel=0.1)
    assert many["gpu_hours"] < dry_run("--seeds=1..1000", "--steps=100")["gpu_hours"]
    assert many["eta_seconds"] == pytest.approx(many["gpu_hours"] * 3600 / 2, rel=0.05)
    assert "eta_seconds" not in dry_run("--pool=idle")
    assert admitted_until_now(farm) == set()

    alone = dry_run()["eta_seconds"]
    farm.program.run("submit", "--model=demo", "--prompt=y", "--steps=1000", "--seeds=1..4")
    wait_for(lambda: dry_run()["eta_seconds"] > 10 * alone, "the queue to count")
