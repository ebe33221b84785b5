from hlstcm.models.published import IRN_PUBLISHED

PUBLISHED = IRN_PUBLISHED
