"""A test with everything that it inherits resolved: its model, prompt, rules and arms."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from failfirst.errors import InputError
from failfirst.files import read_text, shown
from failfirst.suite.project import ModelSettings, Project, Settings
from failfirst.suite.rules import Rule, RuleFile, find_rule
from failfirst.suite.strict import suggestion
from failfirst.suite.testfile import TestFile
from failfirst.suite.yamlfile import YamlFile

Arm = Literal["without_rule", "with_rule"]
RULES_SLOT = "{{rules}}"


@dataclass(frozen=True)
class Overrides:
    """What the command line says. It beats every file."""

    model: str | None = None
    base_url: str | None = None
    rules: Sequence[Path] = ()
    control: bool = True


@dataclass(frozen=True)
class Case:
    project: Project
    yaml: YamlFile[TestFile]
    model: ModelSettings
    judge: ModelSettings
    system: str | None  # the base prompt
    tools_path: Path | None
    rules: list[RuleFile]
    project_rules: list[RuleFile]  # what `rules` would be without --rules
    removed: list[Rule] | None  # what the control lacks; None for all of the rules
    arms: tuple[Arm, ...]

    @property
    def file(self) -> TestFile:
        return self.yaml.value

    @property
    def path(self) -> Path:
        return self.yaml.path

    @property
    def root(self) -> Path:
        return self.project.root

    @property
    def name(self) -> str:
        return self.file.scenario or self.file.name or self.path.stem

    def locate(self, name: str, *key: str) -> Path:
        """A file that the test names: beside the test, else from the project's root."""
        if path := _existing(name, [self.path.parent, self.root]):
            return path
        cause = f"{name} is neither beside the test nor in the project's root"
        raise InputError(f"{self.yaml.place(*key)}: {cause}; check the path")

    def rule_texts(self, arm: Arm) -> list[str]:
        """Each rules file as the arm has it."""
        if arm == "with_rule":
            return [file.text for file in self.rules]
        return ["" if self.removed is None else file.without(self.removed) for file in self.rules]

    def rule_files(self, arm: Arm) -> dict[str, str]:
        """The arm's rules by their names in the project, for an agent that reads them from disk."""
        homes = self.project_rules if len(self.project_rules) == len(self.rules) else self.rules
        files: dict[str, str] = {}
        for home, text in zip(homes, self.rule_texts(arm), strict=True):
            name = home.path.name
            files[name] = f"{files[name]}\n{text}" if name in files else text
        return files

    def system_prompt(self, arm: Arm, recorded: Sequence[str] = ()) -> str:
        """The base prompt with the arm's rules. `recorded` is a history's own, split where rules go."""
        rules = "\n\n".join(filter(None, map(str.strip, self.rule_texts(arm))))
        parts = list(recorded) if self.system is None else self.system.split(RULES_SLOT)
        if len(parts) > 1:
            return rules.join(parts).strip()
        return "\n\n".join(filter(None, [*map(str.strip, parts), rules]))


@dataclass
class CaseLoader:
    """Loads tests, reading and splitting a rules file once however many of them share it."""

    overrides: Overrides = field(default_factory=Overrides)
    _rule_files: dict[Path, RuleFile] = field(default_factory=dict)

    def load(self, yaml: YamlFile[TestFile], project: Project) -> Case:
        layers = _layers(yaml, project)
        model = _merged_model([layer.settings for layer in layers], self.overrides)
        system, tools = _paths(layers, "system"), _paths(layers, "tools")
        configured = _paths(layers, "rules", needed=not self.overrides.rules) or project.default_rules
        project_rules = [self._rule_file(path) for path in configured]
        rules = [self._rule_file(path) for path in self.overrides.rules] or project_rules
        removed, arms = self._arms(yaml, rules)
        return Case(
            project=project,
            yaml=yaml,
            model=model,
            judge=_judge([layer.settings for layer in layers], model),
            system=read_text(system[0]) if system else None,
            tools_path=tools[0] if tools else None,
            rules=rules,
            project_rules=project_rules,
            removed=removed,
            arms=arms,
        )

    def _rule_file(self, path: Path) -> RuleFile:
        path = path.parent.resolve() / path.name
        if path not in self._rule_files:
            self._rule_files[path] = RuleFile.load(path)
        return self._rule_files[path]

    def _arms(
        self, yaml: YamlFile[TestFile], rules: list[RuleFile]
    ) -> tuple[list[Rule] | None, tuple[Arm, ...]]:
        names = yaml.value.rule
        empty = not any(file.text.strip() for file in rules)
        if empty and self.overrides.rules:
            return None, ("without_rule",)
        if [name.lower() for name in names] == ["none"]:
            return [], ("with_rule",)
        if empty and (names or not yaml.value.environment) and (names or self.overrides.control):
            cause = f"{shown(rules[0].path)} is empty" if rules else "there is no AGENTS.md or CLAUDE.md"
            raise InputError(
                f"{yaml.place('rule')}: {cause}; set `rules`, or `rule: none` for a test of no rule"
            )
        if not names and yaml.value.environment:
            return [], ("with_rule",)
        try:
            removed = [find_rule(rules, name) for name in names] or None
        except ValueError as error:
            raise InputError(f"{yaml.place('rule')}: {error}") from None
        return removed, ("without_rule", "with_rule") if self.overrides.control else ("with_rule",)


def project_models(project: Project, overrides: Overrides) -> dict[str, ModelSettings]:
    """Each distinct model that failfirst.yaml sets, by what it serves as."""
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
    """Weakest first."""
    layers = [_Layer(project.file, [project.root], project.yaml.place)] if project.yaml else []
    if name := yaml.value.agent:
        if not project.yaml or name not in project.file.agents:
            fix = suggestion(name, project.file.agents)
            raise InputError(f"{yaml.place('agent')}: `agents` in failfirst.yaml has no {name!r}; {fix}")
        place = partial(project.yaml.place, "agents", name)
        layers.append(_Layer(project.file.agents[name], [project.root], place))
    return [*layers, _Layer(yaml.value, [yaml.path.parent, project.root], yaml.place)]


def _paths(layers: list[_Layer], key: str, needed: bool = True) -> list[Path]:
    for settings, folders, place in reversed(layers):
        if key in settings.model_fields_set:
            value = getattr(settings, key)
            found = {
                name: _existing(name, folders)
                for name in ([value] if isinstance(value, str) else value or [])
            }
            for name in (name for name, path in found.items() if needed and not path):
                raise InputError(
                    f"{place(key)}: `{key}` names a file, and there is no {name[:80]!r}; check the path"
                )
            return list(filter(None, found.values()))
    return []


def _existing(name: str, folders: list[Path]) -> Path | None:
    # Path's own methods raise for text that cannot be a path, such as a whole prompt.
    paths = (folder / os.path.expanduser(name) for folder in folders)  # noqa: PTH111
    return next(filter(os.path.exists, paths), None)


def _merged_model(layers: Sequence[ModelSettings], overrides: Overrides) -> ModelSettings:
    merged: dict[str, Any] = {"params": {}}
    for layer in layers:
        given = {
            key: getattr(layer, key)
            for key in layer.model_fields_set.intersection(ModelSettings.model_fields)
        }
        merged |= given | {"params": merged["params"] | layer.params}
    merged["params"] = {key: value for key, value in merged["params"].items() if value is not None}
    if overrides.model:
        merged["model"] = overrides.model
    if overrides.base_url is not None:
        merged["base_url"] = overrides.base_url or None
    return ModelSettings.model_construct(**merged)


def _judge(layers: Sequence[Settings], model: ModelSettings) -> ModelSettings:
    """A judge of the tested model's provider shares its server and key, but never its parameters."""
    judges = [layer.judge for layer in layers if layer.judge]
    own = _merged_model(judges, Overrides()).model or model.model or ""
    if own.partition("/")[0] != (model.model or "").partition("/")[0]:
        return _merged_model(judges, Overrides())
    shared = model.model_copy(update={"params": {}})
    return _merged_model([shared, *judges], Overrides())
