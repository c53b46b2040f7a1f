"""Damage inside a target costs its recording some samples, and nothing else."""

import random
import shutil
import struct
from pathlib import Path

import pytest
from pytest import approx

from support.interpreters import SYSTEM
from support.profiles import attach, on_line, record, share
from support.ways import also_by

# Fields of the ELF header that the kernel and the loader do not need: offset and format.
SHOFF, SHENTSIZE, SHNUM, SHSTRNDX = (0x28, "<Q"), (0x3A, "<H"), (0x3C, "<H"), (0x3E, "<H")


def assert_nothing_crashed(profd):
    assert [recording["restarts"] for recording in profd.recordings()] == [0]


@also_by("kernel", "brief", on_every_python=["kernel"])
def test_cyclic_frames_and_absurd_lengths(profd, spawn, python):
    target = spawn("corrupt", python=python)
    attach(profd, target.pid)
    healthy = target.ask("go")
    report = profd.report()

    assert on_line(report, target, "HEALTHY") == approx(healthy, rel=0.2)
    assert sum(report["samples"]["lost"].values()) > 0
    assert_nothing_crashed(profd)
    target.finish()


def scramble_sections(image):
    start = struct.unpack_from(SHOFF[1], image, SHOFF[0])[0]
    image[start:] = random.Random(1).randbytes(len(image) - start)


def setting(field, value):
    return lambda image: struct.pack_into(field[1], image, field[0], value)


DAMAGE = {
    "no sections": setting(SHOFF, 0),
    "sections past the end": setting(SHOFF, 1 << 62),
    "too many sections": setting(SHNUM, 0xFEFF),
    "tiny entries": setting(SHENTSIZE, 1),
    "no names": setting(SHSTRNDX, 0xFFF0),
    "scrambled": scramble_sections,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_interpreter_with_damaged_section_headers(profd, spawn, scratch, damage):
    image = bytearray(Path(SYSTEM).read_bytes())
    DAMAGE[damage](image)
    program = Path(shutil.copy(SYSTEM, scratch))
    program.write_bytes(image)
    target = spawn("busy", python=program, env={"PYTHONHOME": "/usr"})

    assert share(record(profd, target, 0.3), target, "HOT") > 0.85
    assert_nothing_crashed(profd)


def test_damaged_libraries_mapped_beside_the_interpreter(profd, spawn, scratch):
    sound = next(Path("/usr/lib").glob("*-linux-gnu/libz.so.1")).read_bytes()
    chance, paths = random.Random(1), []
    for number in range(24):
        image = bytearray(sound[: chance.choice([5, 64, 1000, len(sound), len(sound)])])
        for _ in range(40):
            image[chance.randrange(4, min(len(image), 8192))] = chance.randrange(256)
        paths.append(scratch / f"libpython3.11.so.{number}")
        paths[-1].write_bytes(image)
    target = spawn("mapped_twice", 120, *paths)

    assert share(record(profd, target, 0.3), target, "HOT") > 0.85
    assert_nothing_crashed(profd)
