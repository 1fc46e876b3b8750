"""`verify` inside the user's own Claude Code or Codex: its sessions, its answers, and the settings that call it."""
