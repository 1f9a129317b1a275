"""Past heats: a report of each stay, kept in the journal, and the pages' views of those."""
