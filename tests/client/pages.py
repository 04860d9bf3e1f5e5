"""The code blocks of a page of the documentation, as one shell script."""

import re
import shlex
import sys

from programs import SOURCE


def script_of(page: str) -> str:
    """Blocks marked sh and python are run. One of any kind whose first line is `# NAME.SUFFIX` is saved instead."""
    script = ""
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```$", (SOURCE / page).read_text(), re.MULTILINE | re.DOTALL):
        if name := re.match(r"# ([\w-]+\.\w+)\n", code):
            script += f"printf %s {shlex.quote(code)} >{name[1]}\n"
        elif language == "python":
            script += f"python3 -c {shlex.quote(code)}\n"
        elif language == "sh":
            script += code
    assert script, f"{page} has nothing to run"
    return f'python3() {{ {shlex.quote(sys.executable)} "$@"; }}\nsudo() {{ "$@"; }}\nset -x\n{script}'
