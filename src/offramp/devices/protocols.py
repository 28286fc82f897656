from offramp.devices.meters import MeterFault

__all__ = ["MeterFault"]
