"""This build, installed and packed, away from the checkout. tests/packages tries the release and pip."""

import pytest
from harness import BUILD, PROGRAMS, REPOSITORY, only


def assert_traces(lab, command):
    result = lab.execute(command, "run", "-o", lab.output, "--", PROGRAMS / "demo", status=1)
    assert "at demo.cpp:" in result.stderr


def pack(lab, generator, pattern):
    lab.execute("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", lab.folder)
    return only(lab.folder.glob(pattern))


@pytest.fixture
def prefix(lab):
    lab.execute("cmake", "--install", BUILD, "--prefix", lab.folder / "prefix")
    return lab.folder / "prefix"


def test_an_installed_tree_can_be_moved_and_reached_through_a_link(lab, prefix):
    moved = prefix.rename(lab.folder / "with a space")
    (lab.folder / "link").symlink_to(moved / "bin/vramtrace")
    assert_traces(lab, lab.folder / "link")


def test_the_wheels_library_is_preferred_to_another_in_the_same_prefix(lab, prefix):
    (prefix / "libexec").mkdir()
    (prefix / "lib").rename(prefix / "libexec/vramtrace")
    (prefix / "lib").mkdir()
    (prefix / "lib/libvramtrace.so").touch()
    assert_traces(lab, prefix / "bin/vramtrace")


def test_the_licences_of_what_is_built_in_are_installed(prefix):
    notices = prefix / "share/doc/vramtrace/third-party"
    assert "elfutils" in (notices / "libdw-dev.txt").read_text()
    assert "dygraphs" in (notices / "libjs-dygraphs.txt").read_text()
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in (notices / "LGPL-3.txt").read_text()
    assert "RUNTIME LIBRARY EXCEPTION" in (notices / "gcc-runtime.txt").read_text()


def test_the_tarball_runs_where_it_is_unpacked(lab):
    lab.execute("tar", "-xf", pack(lab, "TGZ", "*.tar.gz"))
    assert_traces(lab, only(lab.folder.glob("vramtrace-*/bin/vramtrace")))


def test_the_deb_needs_only_glibc_and_puts_files_where_debian_looks(lab):
    deb = pack(lab, "DEB", "*.deb")
    fields = lab.execute("dpkg-deb", "--show", "--showformat=${Package} ${Version}\n${Depends}", deb)
    version, depends = fields.stdout.splitlines()
    assert version == lab.vramtrace("--version").stdout.strip()
    assert only(depends.split(",")).startswith("libc6 (>= ")
    lab.execute("dpkg-deb", "--extract", deb, "root")
    for path in [
        "man/man1/vramtrace.1.gz",
        "bash-completion/completions/vramtrace",
        "zsh/vendor-completions/_vramtrace",
        "fish/vendor_completions.d/vramtrace.fish",
    ]:
        assert (lab.folder / "root/usr/share" / path).stat().st_size > 0
    assert_traces(lab, lab.folder / "root/usr/bin/vramtrace")


def test_a_build_names_all_the_packages_that_it_lacks(lab):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ["spdlog", "CLI11"]]
    result = lab.execute("cmake", "-S", REPOSITORY, "-B", "build", "-G", "Ninja", *hidden, status=1)
    assert "apt-get install libspdlog-dev libcli11-dev\n" in result.stderr
