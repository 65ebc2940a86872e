"""The plain-data model that learners make and targets read."""
