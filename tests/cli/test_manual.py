"""The man page, bash's completion and the examples, against each command's --help."""

import re
import shlex
import subprocess

import pytest

pytestmark = pytest.mark.sanitize


@pytest.fixture
def helps(reelfarm):
    commands = re.findall(r"^  (\w+(?: \w+)?) +[A-Z]", reelfarm.run("--help").stdout, re.MULTILINE)
    assert {"render", "model push", "watch"} <= set(commands)
    return {command: reelfarm.run(*command.split(), "--help").stdout for command in commands}


def flags_in(help_text):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_text, re.MULTILINE))


def test_each_command_has_an_example_that_uses_its_own_flags(helps):
    for command, text in helps.items():
        example = re.search(rf"^example: reelfarm {command} (.+)$", text, re.MULTILINE)[1]
        assert {word for word in shlex.split(example) if word.startswith("--")} <= flags_in(text)


def test_the_man_page_says_all_that_help_does(reelfarm, helps):
    groff = subprocess.run(
        ["groff", "-man", "-ww", "-Tutf8", "-P-cbou"],
        input=reelfarm.run("manual").stdout,
        capture_output=True,
        text=True,
        check=True,
    )
    assert groff.stderr == ""
    page = " ".join(groff.stdout.split())
    for command, text in helps.items():
        _, *body, example = text.strip().split("\n\n")
        assert f"reelfarm {command}" in page
        assert " ".join(" ".join([*body, "E" + example[1:]]).split()) in page


def test_bash_completes_commands_and_flags(reelfarm, helps):
    script = reelfarm.run("completion").stdout
    subprocess.run(["shellcheck", "--shell=bash", "-"], input=script, text=True, check=True)

    def complete(line):
        words = line.split(" ")
        ask = f"COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}; _reelfarm"
        program = f'{script}\n{ask}; echo "${{COMPREPLY[@]}}"'
        return set(subprocess.check_output(["bash", "-c", program], text=True).split())

    assert complete("reelfarm ") == {"--help", "--version", *(name.split()[0] for name in helps)}
    assert complete("reelfarm wo") == {"worker", "workers"}
    assert complete("reelfarm model pu") == {"push", "pull"}
    assert complete("reelfarm get fox --ba") == {"--batch"}
    assert complete("reelfarm submit ") == complete("reelfarm typo --") == set()
    for command, text in helps.items():
        assert complete(f"reelfarm {command} --") == {"--help", *flags_in(text)}
