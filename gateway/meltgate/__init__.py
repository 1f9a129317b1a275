"""An edge gateway for a steel melt shop. Plugins import `meltgate.api`."""
