"""What a command gets besides the workspace: its variables, its caches and the hosts that it may reach."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from ...store.git import Git, config_text
from ...store.goal.contract import DeclaredTool, Evidence, Permissions
from ...store.log.journal import Journal
from ..files.workspace import Workspace
from .capabilities import capabilities
from .environment import command_environment, confined_variables, online_variables
from .folders import remove_tree
from .network.run_hosts import RunHosts
from .selection import check_enforces_hosts
from .stores import UserFolders, pnpm_store
from .tool_folders import ToolFolders
from .view import View

# All that commands get of the user's own: no credential, hook, alias or signing key.
_GIT_SETTINGS = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|quotepath)|protocol\.file\.allow)$"


class CommandContext:
    def __init__(self, journal: Journal, workspace: Workspace, run_folder: Path) -> None:
        self._workspace, self._state, self._caches = workspace, workspace.state, run_folder / "caches"
        self.hosts = RunHosts(journal)

    def prepare(self, view: View, reach: Permissions) -> dict[str, str]:
        """Adds the command's caches and hosts to its view, and returns its variables."""
        check_enforces_hosts(self._state.goal, self._state.sandbox)
        added = self._add_hosts(view) | self._add_tool_folders(view, reach) | {"TMPDIR": "/tmp"}
        return command_environment(self._workspace, added)

    def stands_for(self, path: Path) -> Path:
        """Returns the user's own path for one in a command's cache or configuration folder, and any other as it is."""
        user = UserFolders.of(self._state.env)
        parts = path.relative_to(self._caches).parts if path.is_relative_to(self._caches) else ()
        own = {"cache": user.cache, "config": user.config}.get(parts[1]) if len(parts) > 2 else None
        return own.joinpath(*parts[2:]) if own else path

    def drop_caches(self) -> None:
        remove_tree(self._caches)

    def _add_hosts(self, view: View) -> dict[str, str]:
        registries = self.hosts.registries()
        view.read += [path for path in map(Path, registries.paths) if not view.home.is_relative_to(path)]
        if view.network:
            return registries.env | online_variables()
        view.hosts = self.hosts.access()
        proxy = view.hosts.variables if view.hosts else {}
        return confined_variables(self._state.goal.allow.hosts, proxy) | registries.env

    def _add_tool_folders(self, view: View, reach: Permissions) -> dict[str, str]:
        folders = ToolFolders(self._caches / _cache_owner(view, reach), self._state.env)
        if isinstance(reach, DeclaredTool):
            remove_tree(folders.root)  # it may have more reach than other tools, so nothing of theirs is left for it
        store = pnpm_store(self._state.env)
        is_mounted = any(mount.at == store for mount in (*view.stacks, *view.binds))
        has_store = capabilities(self._state.sandbox).mounts and (is_mounted or store.is_dir())
        folders.prepare([*view.read, *view.write], self._git_config, has_pnpm_store=has_store)
        view.write.append(folders.root)
        return folders.variables() | {"GIT_CONFIG_GLOBAL": str(folders.git_config)}

    @cached_property
    def _git_config(self) -> str:
        """The commands' global git configuration. Git is asked in the project, where `includeIf` may apply."""
        kept = Git(self._state.project, self._state.env).settings(_GIT_SETTINGS, "--global", "--includes")
        # A sandbox shows other users' files as nobody's, and what a repository could make git run is confined anyway.
        return config_text({"safe.directory": "*", **kept})


def _cache_owner(view: View, reach: Permissions) -> str:
    """Whose caches a command gets. The worker must not plant a result in the checks', nor read a hidden check's."""
    if isinstance(reach, DeclaredTool):
        return "tool"
    if isinstance(reach, Evidence) and reach.hidden:
        return "hidden-checks"
    return "worker" if view.tmp_lasts else "checks"
