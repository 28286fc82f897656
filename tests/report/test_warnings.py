from offramp.stored import write_json
from offramp.workflow.job_warnings import warnings_behind


def test_warnings_are_collected_once_from_every_earlier_job(tmp_path):
    jobs = {
        "data": ([], ["Left out 3 repeated images."]),
        "model": (["data", "deleted"], ["The class order is doubtful."]),
        "scores": (["data", "model"], ["The class order is doubtful."]),
        "unrelated": ([], ["Another data set's."]),
    }
    for name, (inputs, warnings) in jobs.items():
        (tmp_path / name).mkdir()
        record = {"inputs": {str(tmp_path / source): "" for source in inputs}, "warnings": warnings}
        write_json(tmp_path / name / "job.json", record)
    assert warnings_behind([tmp_path / "scores"]) == [
        "Left out 3 repeated images.",
        "The class order is doubtful.",
    ]
