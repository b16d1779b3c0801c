"""The Judge page: judging passes, tests of the judge, and answers or verdicts from elsewhere."""
