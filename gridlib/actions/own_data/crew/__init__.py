"""isas-crew, our default recipe: each person is found, followed and described, and a small network reads each track."""
