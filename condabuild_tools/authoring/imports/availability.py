"""Says which of a job's requirements the source channels cannot give."""

from collections import defaultdict
from collections.abc import Collection

from condabuild_tools.authoring.imports.channel_search import newest_first, satisfies
from condabuild_tools.core import specs
from condabuild_tools.core.job import SECTIONS, Job
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.solving.services import Services


def lacking_requirements(job: Job, built_here: Collection[str], services: Services) -> list[str]:
    """Return specs of the job's own, or of the channels' packages that it needs, that nothing matches."""
    own = {*built_here, *(output.name for output in job.outputs)}
    lacking: list[str] = []
    for section in SECTIONS:
        wanted = [
            _as_solved(spec, section, job) for spec in job.specs(section) if specs.name_of(spec) not in own
        ]
        is_build = section == "build"
        python = None if is_build or job.platform == "noarch" else job.pins.get("python")
        channels = _Channels(wanted, job.build_subdir if is_build else job.subdir, python, services)
        lacking += [each for spec in wanted for each in channels.lacking(spec)]
    return [spec for spec in dict.fromkeys(lacking) if specs.name_of(spec) not in own]


def _as_solved(spec: str, section: str, job: Job) -> str:
    """Give a bare name its pin, as the engines do."""
    pins = {
        key: value for table in (job.pins, *(o.pins for o in job.outputs)) for key, value in table.items()
    }
    pin = pins.get(spec.replace("-", "_")) or pins.get(spec)
    return specs.as_prefix(f"{spec} {pin}" if pin and section in ("build", "host") else spec)


class _Channels:
    """The packages of one platform. Each requirement is judged alone, so conflicts are left to a solve."""

    def __init__(self, wanted: list[str], subdir: str, python: str | None, services: Services) -> None:
        self._python = specs.version_in(python) if python else None
        self._records: dict[str, list[RepodataRecord]] = defaultdict(list)
        self._lacking: dict[str, list[str]] = {}
        for records in services.index.reachable(map(specs.name_of, wanted), subdir) if wanted else ():
            for record in records:
                self._records[record["name"]].append(record)

    def lacking(self, spec: str) -> list[str]:
        if spec not in self._lacking:
            # Packages may need each other.
            self._lacking[spec] = []
            if not specs.name_of(spec).startswith("__"):
                self._lacking[spec] = self._look_for(spec)
        return self._lacking[spec]

    def _look_for(self, spec: str) -> list[str]:
        """If every match lacks something, return what the newest one lacks."""
        of_newest: list[str] = []
        for record in newest_first(self._records[specs.name_of(spec)]):
            if not (satisfies(record, spec) and self._suits_python(record)):
                continue
            lacking = [each for needed in record.get("depends", ()) for each in self.lacking(needed)]
            if not lacking:
                return []
            of_newest = of_newest or list(dict.fromkeys(lacking))
        return of_newest or [spec]

    def _suits_python(self, record: RepodataRecord) -> bool:
        abis = [spec for spec in record.get("depends", ()) if specs.name_of(spec) == "python_abi"]
        return not self._python or all(specs.matches(spec, self._python) for spec in abis)
