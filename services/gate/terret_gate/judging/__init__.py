"""Running a judgement: it gets runs from workers or from storage, and hands them to the statistics."""
