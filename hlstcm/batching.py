from hlstcm.batch import POSE as POSE
