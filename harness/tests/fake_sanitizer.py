"""Stands in for compute-sanitizer. It checks nothing.

It is as unhelpful as a launcher can be: its child gets a session of its own and no descriptors, and it always exits 0.
FAKE_SANITIZER is a JSON object: with `stray` it reports a stray write, with `exception` an imprecise error, and with
`refuses` it runs nothing. With `racecheck` or `initcheck`, that tool reports a hazard.
Its reports are written to the real tool's tags, and were not recorded from a GPU.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

STRAY = """<record><kind>Precise</kind><level>Error</level>
<who><threadIdx><x>3</x><y>0</y><z>0</z></threadIdx><blockIdx><x>1</x><y>0</y><z>0</z></blockIdx></who>
<what><text>Invalid __global__ write of size 4 bytes</text><space>__global__</space><size>4</size>
<direction>write</direction><error>out of bounds</error><address>0x1040</address></what>
<where><func>fill(float *)</func><path>/src/fill.cu</path><line>7</line><pc>0xe0</pc></where></record>"""
STRAY_PRINTED = """========= Invalid __global__ write of size 4 bytes
=========     Access to 0x1040 is out of bounds
=========     and is 1 bytes after the nearest allocation at 0x1000 of size 64 bytes"""
IMPRECISE = """<record><kind>Imprecise</kind><level>Error</level>
<who><threadIdx><x>0</x><y>0</y><z>0</z></threadIdx><blockIdx><x>0</x><y>0</y><z>0</z></blockIdx></who>
<what><exception>{exception}</exception></what></record>"""
HAZARDS = {
    "racecheck": """<record><kind>Analysis</kind><level>Error</level><what><text>Race condition</text>
<source><direction>Write</direction><where><func>scan()</func><path>/src/scan.cu</path><line>7</line></where></source>
<destination><direction>Read</direction><where><func>scan()</func><path>/src/scan.cu</path><line>9</line></where>
<count>4</count></destination></what></record>""",
    "initcheck": """<record><kind>Initcheck</kind>
<what><text>Uninitialized __global__ memory read of size 4 bytes</text></what>
<where><func>pick()</func><path>/src/pick.cu</path><line>5</line></where></record>""",
}

settings = json.loads(os.environ["FAKE_SANITIZER"])
words = sys.argv[1:]
options = {}
while words[0].startswith("--"):
    name = words.pop(0)
    options[name] = True if name == "--xml" else words.pop(0)
assert (options["--xml"], options["--report-api-errors"]) == (True, "no")
print("========= COMPUTE-SANITIZER", flush=True)
if settings.get("refuses"):
    print("========= Error: Device not supported.")
    sys.exit()
subprocess.run(words, start_new_session=True)
saved = re.sub("%(.)", lambda macro: {"%": "%"}[macro[1]], options["--save"])
record = STRAY if settings.get("stray") else IMPRECISE.format(**settings) if "exception" in settings else ""
if settings.get(options["--tool"]):
    record = HAZARDS[options["--tool"]]
if options.get("--strip-paths") != "no":
    record = record.replace("/src/", "")
Path(saved).write_text(f"<ComputeSanitizerOutput>{record}</ComputeSanitizerOutput>")
if settings.get("stray"):
    print(STRAY_PRINTED)
print(f"========= ERROR SUMMARY: {'1 error' if record else '0 errors'}")
