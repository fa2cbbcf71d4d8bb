"""The manual page as man shows it, and completion as a user meets it: by pressing Tab in each shell."""

import os
import pty
import re
import select
import subprocess

import pytest
from harness import BUILD, TIMEOUT_SECONDS, VRAMTRACE

SHARE = BUILD / "share"
BASH = ["bash", "--norc", "--noediting", "-i"]
ZSH = ["zsh", "--no-rcs", "-i"]
COMPINIT = "autoload compinit; compinit -uD"
# How each shell starts, and then finds the completion.
SHELLS = {
    "bash": (BASH, "set -o emacs; source <(vramtrace completion bash)"),
    "bash-completion": (BASH, "set -o emacs; source /usr/share/bash-completion/bash_completion"),
    "zsh": (ZSH, f"fpath+=('{SHARE}/zsh/site-functions'); {COMPINIT}"),
    "zsh-sourced": (ZSH, f"{COMPINIT}; source <(vramtrace completion zsh)"),
    "fish": (["fish", "--no-config", "-i"], f"set fish_complete_path '{SHARE}/fish/vendor_completions.d'"),
}
# What is typed, and what Tab adds.
CASES = [
    ("--vers", "ion"),
    ("sym", "bolize"),
    ("completion z", "sh"),
    ("report --form", "at"),
    ("report --format ma", "rkdown"),
    ("report --format=ma", "rkdown"),
    ("export --format pe", "rfetto"),
    ("report --at fa", "ilure"),
    ("report --all some", ".vtr"),
    ("report --device cuda:0 some", ".vtr"),
    ("report --rank some", ""),
    ("check trace --budget some", ".vtr"),
    ("top --bud", ""),
    ("run -o fol", "der"),
    ("run -o some", ""),
    ("run --limit fr", "ee"),
    ("run -o folder --lim", "it"),
    ("run -o folder vramtr", "ace"),
    ("run --limit=free -- vramtr", "ace"),
    ("run -- cat some", ".vtr"),
    ("run true --lim", ""),
]


def verbs_and_options(lab):
    verbs = re.findall(r"^  ([a-z]+)  ", lab.vramtrace("--help").stdout, re.MULTILINE)
    assert "run" in verbs
    return {verb: set(re.findall(r"--[a-z-]+", lab.vramtrace(verb, "--help").stdout)) for verb in verbs}


def type_into(shell, folder, lines):
    """Types each line and then Tab. Returns the lines as they were completed."""
    command, setup = SHELLS[shell]
    keyboard, device = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", *command],
        cwd=folder,
        env={
            "PATH": f"{VRAMTRACE.parent}:/usr/bin:/bin",
            "HOME": folder,
            "XDG_DATA_DIRS": SHARE,
            "TERM": "dumb",
        },
        stdin=device,
        stdout=device,
        stderr=device,
    )
    log = folder / "lines.txt"
    log.touch()
    # Ctrl-A turns the completed line into an echo of itself.
    entries = [f"{setup}; echo >>lines.txt", *(f"vramtrace {line}\t\x01echo >>lines.txt " for line in lines)]
    try:
        for count, entry in enumerate(entries, 1):
            os.write(keyboard, f"{entry}\n".encode())
            for _ in range(TIMEOUT_SECONDS * 100):
                if log.read_text().count("\n") == count:
                    break
                if select.select([keyboard], [], [], 0.01)[0]:
                    os.read(keyboard, 1 << 16)
            else:
                pytest.fail(f"{shell} is stuck at {entry!r}")
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(device)
    # Shells differ in what they put after a folder or an option.
    return [line.removeprefix("vramtrace ").rstrip("/=") for line in log.read_text().splitlines()[1:]]


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_verbs_options_values_and_the_program(lab, shell):
    (lab.folder / "some.vtr").touch()
    (lab.folder / "folder").mkdir()
    completed = type_into(shell, lab.folder, [typed for typed, _ in CASES])
    assert completed == [typed + added for typed, added in CASES]


@pytest.mark.parametrize("shell", ["bash-completion", "zsh", "fish"])
def test_the_programs_arguments_get_its_own_completion(lab, shell):
    assert type_into(shell, lab.folder, ["run -o x -- vramtrace sym"]) == ["run -o x -- vramtrace symbolize"]


def test_the_manual_has_every_option_under_its_verb(lab):
    result = lab.execute("man", "--warnings", "vramtrace", MANPATH=SHARE / "man", MANWIDTH=200, LC_ALL="C")
    assert result.stderr == ""
    assert lab.vramtrace("--version").stdout.strip() in result.stdout
    sections = dict(re.findall(r"^   ([a-z]+)\n((?:    .*\n|\n)+)", result.stdout, re.MULTILINE))
    documented = {verb: {"--help", *re.findall(r"--[a-z-]+", text)} for verb, text in sections.items()}
    assert documented == verbs_and_options(lab)
    assert "VRAMTRACE_LIMIT" in sections["run"]
    assert "--format text|json|markdown|html" in sections["report"]
