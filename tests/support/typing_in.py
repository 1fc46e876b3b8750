"""A command line run on a terminal, with a person's answers and editor."""

import os
import pty
import re
import subprocess

from .project import run_warm


def typed(project, command, *, answers, edit):
    """`edit` is the shell code of an editor, which finds the file in $1 and prints what it should hold."""
    editor = project.root / "editor"
    editor.write_text(f'#!/bin/sh\n({edit}) > "$1.new" && mv "$1.new" "$1"\n')
    editor.chmod(0o755)
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, answers.encode())
        env = os.environ | {"VISUAL": str(editor)}
        done = _in_a_shell(command, env, terminal)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert done.returncode == 0, done.stderr
    return done


def _in_a_shell(command, env, terminal):
    """Where the line is one goalkeep command, the shell only splits it into words, which saves an interpreter."""
    if not re.fullmatch(r"goalkeep [^|&;<>\n]*", command):
        return subprocess.run(command, shell=True, cwd="/", env=env, stdin=terminal, capture_output=True, text=True)
    words = subprocess.check_output(f"printf '%s\\0' {command}", shell=True, cwd="/", env=env, text=True)
    return run_warm(words.split("\0")[1:-1], "/", env, terminal)
