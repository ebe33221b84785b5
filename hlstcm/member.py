from hlstcm.classifier import Member as Member
