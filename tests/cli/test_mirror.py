from terret import harness
from terret_cli.project.mirror import Mirror


def test_a_folder_that_the_first_release_made_is_not_taken_for_an_edited_one(tmp_path):
    old = tmp_path / ".live.versions/0123456789ab"
    harness.write({"a.md": "One."}, old)
    (tmp_path / "live").symlink_to(old.relative_to(tmp_path))
    mirror = Mirror(tmp_path / "live")
    assert mirror.update({"a.md": "One."}) is None
    assert old.exists()
    mirror.update({"a.md": "Two."})
    assert not old.exists()
