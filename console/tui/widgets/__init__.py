"""The few general widgets that every pane, tab and dialog is made of."""
