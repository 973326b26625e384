"""Makes a Test from its file, from failfirst.yaml and from the command line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from failfirst.errors import InputError
from failfirst.files import read_text, shown
from failfirst.outcomes import Arm
from failfirst.rules.file import Rule, RuleFile
from failfirst.rules.ruleset import RuleSet
from failfirst.suggestions import suggestion
from failfirst.suite.project import ModelSettings, Project, Settings
from failfirst.suite.test import Test, existing_path
from failfirst.suite.testfile import TestFile
from failfirst.suite.yamlfile import YamlFile


@dataclass(frozen=True)
class Overrides:
    """Settings from the command line, which override those of every file."""

    model: str | None = None
    base_url: str | None = None
    rules: Sequence[Path] = ()
    control: bool = True


@dataclass
class TestLoader:
    """Loads tests. A rules file is read and split once, however many tests share it."""

    __test__ = False  # not one of pytest's

    overrides: Overrides = field(default_factory=Overrides)
    _rule_files: dict[Path, RuleFile] = field(default_factory=dict)

    def load(self, yaml: YamlFile[TestFile], project: Project) -> Test:
        layers = _layers(yaml, project)
        model = _merged_model([layer.settings for layer in layers], self.overrides)
        system, tools = _paths(layers, "system"), _paths(layers, "tools")
        configured = _paths(layers, "rules", needed=not self.overrides.rules) or project.default_rules
        project_rules = RuleSet(project.root, tuple(map(self._rule_file, configured)))
        rules = self._overridden(project_rules)
        arms = self._arms(yaml, rules)
        return Test(
            project=project,
            yaml=yaml,
            model=model,
            judge=_judge([layer.settings for layer in layers], model),
            system=read_text(system[0]) if system else None,
            tools_path=tools[0] if tools else None,
            rules=rules,
            project_rules=project_rules,
            removed=_named_rules(yaml, rules),
            removes_all=_removes_all(yaml.value, arms),
            arms=arms,
            ignore_rules=_last_given(layers, "ignore_rules"),
            looks=_last_given(layers, "looks"),
        )

    def _rule_file(self, path: Path) -> RuleFile:
        path = path.parent.resolve() / path.name
        if path not in self._rule_files:
            self._rule_files[path] = RuleFile.load(path)
        return self._rule_files[path]

    def _overridden(self, own: RuleSet) -> RuleSet:
        """Returns the files of --rules, if there are any. As many as the project has take their places."""
        files = [self._rule_file(path) for path in self.overrides.rules]
        if len(files) == len(own.files):
            files = [replace(new, stands_for=old.path) for new, old in zip(files, own.files, strict=True)]
        return replace(own, files=tuple(files)) if files else own

    def _arms(self, yaml: YamlFile[TestFile], rules: RuleSet) -> tuple[Arm, ...]:
        file = yaml.value
        if rules.is_empty and self.overrides.rules:
            return ("without_rule",)
        if _tests_no_rule(file) or not (file.rule or self.overrides.control):
            return ("with_rule",)
        if rules.is_empty:
            files = rules.files
            cause = f"{shown(files[0].path)} is empty" if files else "there is no AGENTS.md or CLAUDE.md"
            raise InputError(
                f"{yaml.place('rule')}: {cause}; set `rules`, or `rule: none` for a test of no rule"
            )
        return ("without_rule", "with_rule") if self.overrides.control else ("with_rule",)


def project_rules(project: Project) -> RuleSet:
    """Returns all the project's rule files: those of failfirst.yaml and of each of its `agents`."""
    paths = [] if "rules" in project.file.model_fields_set else project.default_rules
    if project.yaml:
        paths += _paths([_Layer(project.file, [project.root], project.yaml.place)], "rules")
        for name, agent in project.file.agents.items():
            paths += _paths(
                [_Layer(agent, [project.root], partial(project.yaml.place, "agents", name))], "rules"
            )
    distinct = dict.fromkeys(path.parent.resolve() / path.name for path in paths)
    return RuleSet(project.root, tuple(map(RuleFile.load, distinct)))


def _tests_no_rule(file: TestFile) -> bool:
    return [name.lower() for name in file.rule] == ["none"] or bool(file.environment and not file.rule)


def _removes_all(file: TestFile, arms: tuple[Arm, ...]) -> bool:
    return arms == ("without_rule",) or not (file.rule or file.environment)


def _named_rules(yaml: YamlFile[TestFile], rules: RuleSet) -> list[Rule]:
    if rules.is_empty or _tests_no_rule(yaml.value):
        return []
    try:
        return [rules.find(name) for name in yaml.value.rule]
    except ValueError as error:
        raise InputError(f"{yaml.place('rule')}: {error}") from None


def project_models(project: Project, overrides: Overrides) -> dict[str, ModelSettings]:
    """Returns each distinct model that failfirst.yaml sets, under the name of its role."""
    top = project.file
    users = {"": [top]} | {f" of {name}": [top, agent] for name, agent in top.agents.items()}
    models: dict[str, ModelSettings] = {}
    for whose, layers in users.items():
        model = _merged_model(layers, overrides)
        judge = _judge(layers, model) if any(layer.judge for layer in layers) else model
        for role, settings in (("model", model), ("judge", judge)):
            if settings.model and dict(settings) not in map(dict, models.values()):
                models[role + whose] = settings
    return models or {"model": ModelSettings()}


class _Layer(NamedTuple):
    settings: Settings
    folders: list[Path]  # that its paths start from
    place: Callable[[str], str]  # of a key


def _layers(yaml: YamlFile[TestFile], project: Project) -> list[_Layer]:
    """Returns the places that a test takes its settings from. A later one overrides an earlier one."""
    layers = [_Layer(project.file, [project.root], project.yaml.place)] if project.yaml else []
    if name := yaml.value.agent:
        if not project.yaml or name not in project.file.agents:
            fix = suggestion(name, project.file.agents)
            raise InputError(f"{yaml.place('agent')}: `agents` in failfirst.yaml has no {name!r}; {fix}")
        place = partial(project.yaml.place, "agents", name)
        layers.append(_Layer(project.file.agents[name], [project.root], place))
    return [*layers, _Layer(yaml.value, [yaml.path.parent, project.root], yaml.place)]


def _last_given(layers: list[_Layer], key: str) -> list[Any]:
    """Returns the list that the last layer to have the key gives it."""
    given = [getattr(layer.settings, key) for layer in layers if key in layer.settings.model_fields_set]
    return given[-1] if given else []


def _paths(layers: list[_Layer], key: str, needed: bool = True) -> list[Path]:
    for settings, folders, place in reversed(layers):
        if key in settings.model_fields_set:
            value = getattr(settings, key)
            found = {
                name: existing_path(name, folders)
                for name in ([value] if isinstance(value, str) else value or [])
            }
            lacking = [name for name, path in found.items() if not path]
            if lacking and needed:
                cause = f"`{key}` names a file, and there is no {lacking[0][:80]!r}"
                raise InputError(f"{place(key)}: {cause}; check the path")
            return list(filter(None, found.values()))
    return []


def _merged_model(layers: Sequence[ModelSettings], overrides: Overrides) -> ModelSettings:
    merged: dict[str, Any] = {"params": {}, "headers": {}}
    for layer in layers:
        given = {
            key: getattr(layer, key)
            for key in layer.model_fields_set.intersection(ModelSettings.model_fields)
        }
        # HTTP ignores the case of a header's name.
        renamed = {name.lower() for name in layer.headers}
        inherited = {name: value for name, value in merged["headers"].items() if name.lower() not in renamed}
        merged |= given | {"params": merged["params"] | layer.params, "headers": inherited | layer.headers}
    merged["params"] = {key: value for key, value in merged["params"].items() if value is not None}
    if overrides.model:
        merged["model"] = overrides.model
    if overrides.base_url is not None:
        merged["base_url"] = overrides.base_url or None
    return ModelSettings.model_construct(**merged)


def _judge(layers: Sequence[Settings], model: ModelSettings) -> ModelSettings:
    """Returns the judge's settings.

    A judge of the tested model's provider inherits its server, key and headers, but never its parameters.
    """
    judges = [layer.judge for layer in layers if layer.judge]
    own = _merged_model(judges, Overrides()).model or model.model or ""
    if own.partition("/")[0] != (model.model or "").partition("/")[0]:
        return _merged_model(judges, Overrides())
    shared = model.model_copy(update={"params": {}})
    return _merged_model([shared, *judges], Overrides())
