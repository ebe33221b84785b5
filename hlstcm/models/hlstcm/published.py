from hlstcm.models.published import HLSTCM_PUBLISHED

PUBLISHED = HLSTCM_PUBLISHED
